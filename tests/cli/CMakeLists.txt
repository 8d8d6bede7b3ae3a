add_library(write_faults MODULE write_faults.cpp)
target_link_libraries(write_faults PRIVATE kpconv_options ${CMAKE_DL_LIBS})

kpconv_add_python_tests(cli
  test_airborne.py test_bad_input.py test_clouds.py test_commands.py test_defaults.py test_formats.py test_import.py
  test_joining.py test_laz.py test_misreading.py
  test_limits.py test_opencl.py test_real_scan.py test_robot_loop.py test_segment.py test_survey.py test_train.py)
