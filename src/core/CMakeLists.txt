find_package(fmt REQUIRED)
find_package(Threads REQUIRED)
find_package(TBB REQUIRED)

kpconv_add_floor(core)
target_include_directories(kpconv_core PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(kpconv_core PRIVATE KPCONV_VERSION="${PROJECT_VERSION}")
target_link_libraries(kpconv_core PUBLIC kpconv_options fmt::fmt TBB::tbb Threads::Threads ${CMAKE_DL_LIBS})
