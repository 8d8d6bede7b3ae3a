// Labels an airborne scan with the bundled model, through the C interface.
//
//     from_c INPUT OUTPUT

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include <kpconv/kpconv.h>

static volatile sig_atomic_t interrupted = 0;

static void on_interrupt(int number) { interrupted = number; }

static int32_t should_stop(void* user) {
  (void)user;
  return interrupted != 0;
}

static void print_warning(void* stream, const char* message) { fprintf(stream, "%s\n", message); }

static void print_counts(kpconv_classes classes, kpconv_int32s labels) {
  for (int64_t i = 0; i < classes.count; ++i) {
    long count = 0;
    for (int64_t j = 0; j < labels.count; ++j) count += labels.items[j] == classes.items[i].code;
    printf("%s: %ld\n", classes.items[i].name, count);
  }
}

int main(int argc, char** argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: from_c INPUT OUTPUT\n");
    return 2;
  }
  signal(SIGINT, on_interrupt);
  const kpconv_context_options options = {
      .size = sizeof options, .user = stderr, .on_warning = print_warning, .should_stop = should_stop};

  kpconv_context* context = NULL;
  kpconv_model* model = NULL;
  kpconv_cloud* cloud = NULL;
  const kpconv_model_info* model_info = NULL;
  const kpconv_cloud_info* cloud_info = NULL;
  int32_t* labels = NULL;

  // KPCONV_OK is 0, so the first failure ends the chain.
  int failed = kpconv_context_create(&options, &context) || kpconv_model_load(NULL, NULL, &model) ||
               kpconv_model_describe(model, &model_info) ||
               kpconv_cloud_read(context, argv[1], NULL, &cloud) || kpconv_cloud_describe(cloud, &cloud_info);
  if (!failed) {
    const int64_t count = cloud_info->points.rows;
    labels = calloc(count, sizeof *labels);  // The library refuses a null pointer.
    const kpconv_matrix out = {.data = labels, .rows = count, .cols = 1, .type = KPCONV_INT32};
    const kpconv_int32s codes = {labels, count};
    failed = kpconv_model_segment(context, model, cloud, NULL, &out) ||
             kpconv_cloud_set_classification(cloud, &codes) || kpconv_cloud_write(context, cloud, argv[2]);
    if (!failed) print_counts(model_info->classes, codes);
  }
  if (failed) fprintf(stderr, "%s\n", kpconv_last_error());

  free(labels);
  kpconv_free(cloud_info);
  kpconv_free(model_info);
  kpconv_cloud_destroy(cloud);
  kpconv_model_destroy(model);
  kpconv_context_destroy(context);
  return failed;
}
