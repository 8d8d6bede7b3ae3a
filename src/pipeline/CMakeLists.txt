target_sources(kpconv_objects PRIVATE scan.cpp segment.cpp tiles.cpp)
