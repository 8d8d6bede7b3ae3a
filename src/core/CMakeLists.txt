target_sources(kpconv_objects PRIVATE array.cpp context.cpp system.cpp threads.cpp)
