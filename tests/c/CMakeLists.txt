kpconv_add_test_program(c contract.cpp)
kpconv_add_python_tests(c test_library.py)
