kpconv_add_floor(gpu USES core)
