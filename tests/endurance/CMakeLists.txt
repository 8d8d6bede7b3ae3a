kpconv_add_test_program(endurance growth.cpp heap.cpp out_of_memory.cpp)
target_link_libraries(test_endurance PRIVATE kpconv_cases)

find_package(LASzip QUIET)
target_compile_definitions(test_endurance PRIVATE KPCONV_HAS_LAZ=$<BOOL:${LASzip_FOUND}>)

add_library(nth_fault MODULE nth_fault.cpp)
target_link_libraries(nth_fault PRIVATE kpconv_options ${CMAKE_DL_LIBS})

kpconv_add_python_tests(endurance test_program.py)
