set(KPCONV_FUZZ_WITH "" CACHE FILEPATH "For scripts/fuzz: an ordinary libkpconv, which supplies the operators")

find_package(nlohmann_json REQUIRED)
add_library(fuzz_targets OBJECT clouds.cpp models.cpp targets.cpp)
add_library(fuzz_entry_points OBJECT libfuzzer.cpp)
foreach(part fuzz_targets fuzz_entry_points)
  target_include_directories(${part} PRIVATE ..)
  target_compile_options(${part} PRIVATE -O1)
  target_link_libraries(${part} PRIVATE kpconv_internals nlohmann_json::nlohmann_json)
endforeach()

kpconv_add_test_program(fuzz seeds.cpp ../model_files/samples.cpp)
target_include_directories(test_fuzz SYSTEM PRIVATE ${KPCONV_LIBZIP_INCLUDE_DIR})
target_link_libraries(test_fuzz PRIVATE fuzz_targets)

if(KPCONV_FUZZ_WITH)
  # Only the readers, the writers and the executor are compiled again, which takes a third of the time.
  get_target_property(sources kpconv_objects SOURCES)
  list(FILTER sources INCLUDE REGEX "src/(core/|io/|net/|ops/arguments|pipeline/train/training_checkpoint)[a-z_/]*\\.cpp$")
  list(FILTER sources EXCLUDE REGEX "/(png|graph|gradients|tape|differentiator[a-z_]*)\\.cpp$")
  set_property(TARGET kpconv_objects PROPERTY SOURCES ${sources})
  target_compile_options(kpconv_objects PRIVATE -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all)
  target_compile_definitions(kpconv_objects PRIVATE _GLIBCXX_ASSERTIONS)
  target_compile_options(fuzz_targets PRIVATE -fsanitize=address)

  add_executable(fuzz)
  target_link_libraries(fuzz PRIVATE fuzz_entry_points fuzz_targets kpconv_objects ${KPCONV_FUZZ_WITH})
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer,address,undefined)
endif()
