#include "survey/preview/georeference.hpp"

#include <fmt/format.h>

namespace kpconv::preview {
namespace {

/// GDAL takes other text than WKT or a code for a file's name or an address, and would open that.
bool names_a_system(const std::string& crs) {
  const size_t bracket = crs.find('[');
  return crs.starts_with("EPSG:") || (bracket != std::string::npos && bracket > 0 &&
                                      crs.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ_ ") == bracket);
}

std::string as_xml_text(const std::string& text) {
  std::string escaped;
  for (const char letter : text) {
    if (letter == '<' || letter == '>' || letter == '&') {
      escaped += fmt::format("&#{};", int{letter});
    } else {
      escaped += static_cast<unsigned char>(letter) < ' ' ? ' ' : letter;
    }
  }
  return escaped;
}

}  // namespace

std::string world_file(double west, double north, double pixel) {
  return fmt::format("{}\n0\n0\n{}\n{}\n{}\n", pixel, -pixel, west + pixel / 2, north - pixel / 2);
}

std::string auxiliary_file(const std::string& crs) {
  return fmt::format(
      "<PAMDataset>\n{}  <Metadata><MDI key=\"NODATA_VALUES\">255 255 255</MDI></Metadata>\n</PAMDataset>\n",
      names_a_system(crs) ? fmt::format("  <SRS>{}</SRS>\n", as_xml_text(crs)) : "");
}

}  // namespace kpconv::preview
