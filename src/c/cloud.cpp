#include "c/handles.hpp"

using namespace kpconv;
using namespace kpconv::c;

struct kpconv_reader {
  std::shared_ptr<Session> session;
  CloudReader reader;
};

struct kpconv_writer {
  std::shared_ptr<Session> session;
  CloudWriter writer;
};

namespace {

std::string path_of(const char* path) { return text(path, "the path"); }
InUse call_of(const kpconv_reader* reader) { return InUse(required(reader, "the reader").session); }
InUse call_of(const kpconv_writer* writer) { return InUse(required(writer, "the writer").session); }

kpconv_cloud_info info_of(Storage& storage, const Cloud& cloud) {
  const Units units = cloud.units();
  return {matrix_of(cloud.points()),
          storage.text(cloud.format()),
          storage.text(cloud.crs()),
          {units.horizontal, units.vertical, units.degrees},
          storage.strings(cloud.field_names())};
}

}  // namespace

kpconv_status kpconv_cloud_read(kpconv_context* context, const char* path, const kpconv_read_options* options,
                                kpconv_cloud** cloud) {
  return give_handle(cloud,
                     [&] { return Cloud::read(InUse(context), path_of(path), reading_options(options)); });
}

kpconv_status kpconv_cloud_create(const kpconv_matrix* points, kpconv_cloud** cloud) {
  return give_handle(cloud, [&] { return Cloud(view<const double>(points, "the points")); });
}

void kpconv_cloud_destroy(kpconv_cloud* cloud) { delete cloud; }

kpconv_status kpconv_cloud_describe(const kpconv_cloud* cloud, const kpconv_cloud_info** result) {
  return give_result(result, [&](Storage& storage) { return info_of(storage, cloud_of(cloud)); });
}

kpconv_status kpconv_cloud_field(const kpconv_cloud* cloud, const char* name, const kpconv_matrix** result) {
  return give_result(result, [&](Storage& storage) {
    return storage.matrix(cloud_of(cloud).field(text(name, "the name")));
  });
}

kpconv_status kpconv_cloud_classification(const kpconv_cloud* cloud, const kpconv_matrix** result) {
  return give_result(result, [&](Storage& storage) { return storage.matrix(labels_of(cloud_of(cloud))); });
}

kpconv_status kpconv_cloud_color_range(const kpconv_cloud* cloud, double* range) {
  return guarded([&] { required(range, "the place for the range") = cloud_of(cloud).color_range(); });
}

kpconv_status kpconv_cloud_set_field(kpconv_cloud* cloud, const char* name, const kpconv_doubles* values,
                                     kpconv_field_type type, const char* description) {
  return guarded([&] {
    required(cloud, "the cloud")
        .cloud.set_field(text(name, "the name"), vector_of(values, "the values"),
                         enum_of(type, FieldType::float64, "field type"), optional_text(description));
  });
}

kpconv_status kpconv_cloud_set_classification(kpconv_cloud* cloud, const kpconv_int32s* codes) {
  return guarded(
      [&] { required(cloud, "the cloud").cloud.set_classification(vector_of(codes, "the codes")); });
}

kpconv_status kpconv_cloud_subsample(kpconv_context* context, const kpconv_cloud* cloud, double cell,
                                     kpconv_cloud** subsampled) {
  return give_handle(subsampled, [&] { return cloud_of(cloud).subsample(InUse(context), cell); });
}

kpconv_status kpconv_cloud_check_writable(const kpconv_cloud* cloud, const char* path,
                                          const kpconv_int32s* codes) {
  return guarded([&] { cloud_of(cloud).check_writable(path_of(path), vector_of(codes, "the codes")); });
}

kpconv_status kpconv_cloud_write(kpconv_context* context, const kpconv_cloud* cloud, const char* path) {
  return guarded([&] { cloud_of(cloud).write(InUse(context), path_of(path)); });
}

kpconv_status kpconv_reader_create(kpconv_context* context, const char* path,
                                   const kpconv_read_options* options, kpconv_reader** reader) {
  return give_handle(reader, [&] {
    const InUse call(context);
    return kpconv_reader{call.session, CloudReader(call, path_of(path), reading_options(options))};
  });
}

void kpconv_reader_destroy(kpconv_reader* reader) { delete reader; }

kpconv_status kpconv_reader_describe(kpconv_reader* reader, const kpconv_reader_info** result) {
  return give_result(result, [&](Storage& storage) {
    const InUse call = call_of(reader);
    return kpconv_reader_info{reader->reader.size(), info_of(storage, reader->reader.header())};
  });
}

kpconv_status kpconv_reader_bounds(kpconv_reader* reader, int32_t measure, const kpconv_matrix** result) {
  return give_result(result, [&](Storage& storage) {
    const InUse call = call_of(reader);
    std::vector<double> corners;
    if (const auto box = measure != 0 ? reader->reader.measure_bounds() : reader->reader.stated_bounds()) {
      corners = {box->min[0], box->min[1], box->min[2], box->max[0], box->max[1], box->max[2]};
    }
    return storage.matrix(std::move(corners), 3);
  });
}

kpconv_status kpconv_reader_next(kpconv_reader* reader, int64_t points, kpconv_cloud** batch) {
  return guarded([&] {
    required(batch, "the place for the batch") = nullptr;
    const InUse call = call_of(reader);
    if (std::optional<Cloud> next = reader->reader.next(points)) *batch = new kpconv_cloud{std::move(*next)};
  });
}

kpconv_status kpconv_reader_rewind(kpconv_reader* reader) {
  return guarded([&] {
    const InUse call = call_of(reader);
    reader->reader.rewind();
  });
}

kpconv_status kpconv_writer_create(kpconv_reader* source, const char* path, kpconv_writer** writer) {
  return give_handle(writer, [&] {
    const InUse call = call_of(source);
    return kpconv_writer{call.session, CloudWriter(source->reader, path_of(path))};
  });
}

void kpconv_writer_destroy(kpconv_writer* writer) { delete writer; }

kpconv_status kpconv_writer_write(kpconv_writer* writer, const kpconv_cloud* batch) {
  return guarded([&] {
    const InUse call = call_of(writer);
    writer->writer.write(cloud_of(batch));
  });
}

kpconv_status kpconv_writer_finish(kpconv_writer* writer) {
  return guarded([&] {
    const InUse call = call_of(writer);
    writer->writer.finish();
  });
}
