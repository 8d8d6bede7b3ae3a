kpconv_add_python_tests(install test_cuda_example.py test_installation.py test_subproject.py)
set_tests_properties(install:subproject PROPERTIES LABELS slow)

# What KPCONV_FORMATS=OFF builds must link alone, which is quicker to show than to build it again.
set(lower_floors ${KPCONV_FLOORS})
list(FILTER lower_floors EXCLUDE REGEX "_(io|label|survey|train|c)$")
add_executable(graph_without_formats ${PROJECT_SOURCE_DIR}/examples/graph.cpp)
target_link_libraries(graph_without_formats PRIVATE ${lower_floors})
add_test(NAME install:lower_floors COMMAND graph_without_formats cpu)
