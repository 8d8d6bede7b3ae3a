# kpconv_add_floor(NAME [USES FLOOR...] [WITHOUT FILE...]) makes the object library kpconv_NAME from the .cpp
# files under the current folder.
#
# A floor's headers are reached only through a link in the build folder, which its users inherit. So a file
# that includes a header of a floor that it does not use fails to compile.
function(kpconv_add_floor name)
  cmake_parse_arguments(PARSE_ARGV 1 floor "" "" "USES;WITHOUT")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
  list(REMOVE_ITEM sources ${floor_WITHOUT})
  add_library(kpconv_${name} OBJECT ${sources})
  set_target_properties(kpconv_${name} PROPERTIES
    POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

  set(headers ${PROJECT_BINARY_DIR}/floors/${name}/src)
  file(MAKE_DIRECTORY ${headers})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${headers}/${name} SYMBOLIC)
  target_include_directories(kpconv_${name} PUBLIC ${headers})

  list(TRANSFORM floor_USES PREPEND kpconv_)
  target_link_libraries(kpconv_${name} PUBLIC ${floor_USES})
endfunction()
