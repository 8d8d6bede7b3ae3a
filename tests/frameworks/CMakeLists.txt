# The other files need PyTorch or TensorFlow, and scripts/test-frameworks runs them.
kpconv_add_python_tests(frameworks test_compat_extensions.py)
