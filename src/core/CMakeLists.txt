target_sources(kpconv_objects PRIVATE array.cpp context.cpp interruption.cpp openmp.cpp reading.cpp system.cpp threads.cpp)
