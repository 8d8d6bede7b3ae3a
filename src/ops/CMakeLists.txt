kpconv_add_floor(ops USES core)
