add_library(kpconv_cases STATIC cases.cpp random_model.cpp)
target_link_libraries(kpconv_cases PUBLIC kpconv_oracle)
target_compile_options(kpconv_cases PRIVATE -O1)

kpconv_add_test_program(properties files.cpp networks.cpp operators.cpp)
target_link_libraries(test_properties PRIVATE kpconv_cases)

find_package(LASzip QUIET)
target_compile_definitions(test_properties PRIVATE KPCONV_HAS_LAZ=$<BOOL:${LASzip_FOUND}>)
