kpconv_add_test_program(model_files checkpoint.cpp family.cpp import.cpp model_file.cpp samples.cpp)
