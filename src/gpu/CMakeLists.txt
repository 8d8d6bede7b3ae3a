target_sources(kpconv_objects PRIVATE device_list.cpp)
