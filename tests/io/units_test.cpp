#include "io/fixtures.hpp"

namespace kpconv::test {
namespace {

constexpr double survey_foot = 1200.0 / 3937;

std::string wkt(const std::string& text) { return vlr("LASF_Projection", 2112, text + '\0'); }

/// Each key is its id, the record that holds its value or 0, and the value or its index there.
std::string geo_keys(std::initializer_list<std::array<std::uint16_t, 3>> keys) {
  using Entry = std::array<std::uint16_t, 4>;
  std::string payload = packed(Entry{1, 1, 0, static_cast<std::uint16_t>(keys.size())});
  for (const auto& [id, location, value] : keys) payload += packed(Entry{id, location, 1, value});
  return vlr("LASF_Projection", 34735, payload);
}

Values units_of(Files& files, const LasFile& las) {
  const Units units = files.read(las).units();
  return {units.degrees ? 0 : units.horizontal, units.vertical};
}

}  // namespace

TEST_CASE_METHOD(Files, "units come from WKT 1 and 2") {
  const auto of = [&](const std::string& text) {
    return units_of(*this, {.minor_version = 4, .evlrs = {evlr("LASF_Projection", 2112, text)}});
  };
  const std::string degrees = R"(GEOGCS["a, [b]",UNIT["degree",0.01745]])";
  CHECK(of(degrees) == Values{0, 1});
  CHECK(of("PROJCS[\"p\"," + degrees + R"(,UNIT["foot",0.3048]])") == Values{0.3048, 0.3048});
  CHECK(of("COMPD_CS[\"c\"," + degrees + R"(,VERT_CS["v",UNIT["foot",0.3048]]])") == Values{0, 0.3048});
  CHECK(of(R"(PROJCS["p",UNIT["Meter",1.0]],VERTCS["v",UNIT["Foot_US",1.0]])") == Values{1, survey_foot});
  CHECK(of(R"(COMPOUNDCRS["c",
                PROJCRS["p", BASEGEOGCRS["g", ELLIPSOID["e",1,2,LENGTHUNIT["metre",1]]],
                  CS[Cartesian,2], AXIS["x",east,LENGTHUNIT["foot",0.3048]], AXIS["y",north,LENGTHUNIT["foot",0.3048]]],
                VERTCRS["v", CS[vertical,1], AXIS["h",up], LENGTHUNIT["metre",1]]])") == Values{0.3048, 1});
  CHECK(of(R"(GEODCRS["g",CS[ellipsoidal,2],ANGLEUNIT["degree",0.01745]])") == Values{0, 1});
  CHECK(of(R"(BOUNDCRS[SOURCECRS[PROJCRS["p",LENGTHUNIT["foot",0.3048]]],TARGETCRS[GEOGCRS["g"]]])") ==
        Values{0.3048, 0.3048});
  CHECK(warnings.empty());

  std::string deep;
  for (int i = 0; i < 100000; ++i) deep += "COMPD_CS[";
  for (const std::string& broken :
       {deep, std::string("PROJCS[\"cut"), std::string(R"(PROJCS["p",UNIT["u",-1]])")}) {
    warnings.clear();
    CHECK(of(broken) == Values{1, 1});
    CHECK(contains(warnings, "taken as metres"));
  }
}

TEST_CASE_METHOD(Files, "units come from GeoTIFF keys") {
  CHECK(units_of(*this, {.vlrs = {geo_keys({{3076, 0, 9002}, {4099, 0, 9001}})}}) == Values{0.3048, 1});
  CHECK(units_of(*this, {.vlrs = {geo_keys({{3076, 0, 9001}, {4096, 0, 6360}})}}) == Values{1, survey_foot});
  CHECK(units_of(*this, {.vlrs = {geo_keys({{2048, 0, 4326}})}}) == Values{0, 1});
  CHECK(units_of(*this, {.vlrs = {geo_keys({{3076, 0, 32767}, {3077, 34736, 1}}),
                                  vlr("LASF_Projection", 34736, packed(9.0, 0.5))}}) == Values{0.5, 0.5});
  CHECK(warnings.empty());
  CHECK(units_of(*this, {.vlrs = {geo_keys({{2048, 0, 4269}, {3072, 0, 2994}})}}) == Values{0.3048, 0.3048});
  CHECK(units_of(*this, {.vlrs = {geo_keys({{2048, 0, 4269}, {3072, 0, 32767}})}}) == Values{1, 1});
  CHECK(contains(warnings, "taken as metres"));
}

TEST_CASE_METHOD(Files, "the header says whether WKT or GeoTIFF keys decide") {
  LasFile las{.minor_version = 4,
              .vlrs = {geo_keys({{3076, 0, 9002}}), wkt(R"(PROJCS["p",UNIT["metre",1]])")}};
  CHECK(units_of(*this, las) == Values{0.3048, 0.3048});
  las.encoding = 16;
  CHECK(units_of(*this, las) == Values{1, 1});
}

}  // namespace kpconv::test
