# Each is skipped where the stage was not built.
kpconv_add_python_tests(pdal test_recipes.py test_stage.py)
