// Streams a file of any size into another of any format, setting fields on the way.

#include <cstdio>
#include <exception>

#include <kpconv/cloud.hpp>

int main(int argc, char** argv) try {
  if (argc != 3) {
    std::fputs("usage: relabel INPUT OUTPUT\n", stderr);
    return 2;
  }
  kpconv::Context context("cpu");
  kpconv::CloudReader reader(context, argv[1]);
  kpconv::CloudWriter writer(reader, argv[2]);
  std::int64_t point = 0;
  while (std::optional<kpconv::Cloud> batch = reader.next()) {
    // A real program would work these out from batch->points().
    std::vector<std::int32_t> codes;
    std::vector<double> confidence;
    for (std::int64_t row = 0; row < batch->size(); ++row, ++point) {
      codes.push_back(static_cast<std::int32_t>(point % 19));
      confidence.push_back(static_cast<double>(point % 8) / 8);
    }
    batch->set_classification(codes);
    batch->set_field("class_confidence", confidence, kpconv::FieldType::float32, "Of the class");
    writer.write(*batch);
  }
  writer.finish();
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
