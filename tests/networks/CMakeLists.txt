kpconv_add_test_program(networks allocations.cpp examples.cpp forward.cpp gradients.cpp graph.cpp passes.cpp
  scans.cpp)
target_link_libraries(test_networks PRIVATE kpconv_oracle)
