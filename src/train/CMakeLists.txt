kpconv_add_floor(train USES label)
