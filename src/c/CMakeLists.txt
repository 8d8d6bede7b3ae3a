target_sources(kpconv_objects PRIVATE
  arguments.cpp cloud.cpp context.cpp graph.cpp layers.cpp model.cpp results.cpp scores.cpp search.cpp
  survey.cpp training.cpp)
