find_package(nanoflann REQUIRED)

kpconv_add_floor(label USES net io)
target_link_libraries(kpconv_label PUBLIC nanoflann::nanoflann)
