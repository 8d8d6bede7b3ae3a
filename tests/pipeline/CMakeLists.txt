kpconv_add_test_program(pipeline airborne.cpp buildings.cpp devices.cpp scenes.cpp segment.cpp spheres.cpp squares.cpp
  survey.cpp)
target_link_libraries(test_pipeline PRIVATE kpconv_oracle)
