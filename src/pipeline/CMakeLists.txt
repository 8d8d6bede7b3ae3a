target_sources(kpconv_objects PRIVATE scan.cpp schedule.cpp segment.cpp tiles.cpp)
