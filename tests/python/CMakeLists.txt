kpconv_add_python_tests(python
  test_arrays.py test_binding.py test_clouds.py test_dask.py test_defaults.py test_layers.py test_manual.py test_models.py
  test_open3d.py
  test_processes.py test_scans.py test_search.py test_survey.py test_training.py)
