target_sources(kpconv_objects PRIVATE scan.cpp schedule.cpp segment.cpp spheres.cpp tiles.cpp)
