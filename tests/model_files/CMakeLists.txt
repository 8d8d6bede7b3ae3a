kpconv_add_test_program(model_files checkpoint.cpp import.cpp model_file.cpp samples.cpp)
