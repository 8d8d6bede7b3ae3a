kpconv_add_python_tests(frameworks test_compat_extensions.py)

# The others run in the environment that has PyTorch and TensorFlow. Cases for a GPU are a test of their own, so
# that only they count as skipped without one.
set(KPCONV_TEST_PYTHON ${CMAKE_CURRENT_SOURCE_DIR}/python)
set(torch_files
  test_compat_layer.py test_torch_compile.py test_torch_manual.py test_torch_modules.py test_torch_training.py
  test_torch_values.py)
foreach(file ${torch_files})
  string(REGEX REPLACE "^test_(.*)\\.py$" "frameworks:\\1" test ${file})
  kpconv_add_pytest(${test} torch ${file} -k "not cuda")
endforeach()
kpconv_add_pytest(frameworks:torch_on_cuda torch ${torch_files} test_torch_cuda.py -k cuda)
kpconv_add_pytest(frameworks:importers torch test_importers.py)
kpconv_add_pytest(frameworks:tensorflow tensorflow test_tensorflow.py)
