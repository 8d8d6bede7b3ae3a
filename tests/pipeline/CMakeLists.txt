kpconv_add_test_program(pipeline buildings.cpp devices.cpp segment.cpp spheres.cpp survey.cpp)
target_link_libraries(test_pipeline PRIVATE kpconv_oracle)
