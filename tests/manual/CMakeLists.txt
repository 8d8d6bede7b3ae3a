kpconv_add_python_tests(manual test_commands.py test_pages.py test_snippets.py)
