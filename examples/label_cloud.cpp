// Labels an airborne scan with the bundled model.
//
//     label_cloud INPUT OUTPUT

#include <algorithm>
#include <iostream>

#include <kpconv/kpconv.hpp>

int main(int argc, char** argv) try {
  if (argc != 3) {
    std::cerr << "usage: label_cloud INPUT OUTPUT\n";
    return 2;
  }
  kpconv::ContextOptions options;
  options.on_warning = [](const std::string& message) { std::cerr << message << '\n'; };
  kpconv::Context context(options);

  const kpconv::Model model = kpconv::Model::load();
  kpconv::Cloud cloud = kpconv::Cloud::read(context, argv[1]);
  const std::vector<std::int32_t> labels = model.segment(context, cloud);
  cloud.set_classification(labels);
  cloud.write(context, argv[2]);

  for (const kpconv::ClassInfo& entry : model.info().classes) {
    std::cout << entry.name << ": " << std::count(labels.begin(), labels.end(), entry.code) << '\n';
  }
} catch (const kpconv::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
