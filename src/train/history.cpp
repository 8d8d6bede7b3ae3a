#include "train/history.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace kpconv {
namespace {

constexpr double plot_width = 360;
constexpr double plot_height = 240;
constexpr double plot_top = 40;
constexpr double line_height = 18;

std::string escaped(const std::string& text) {
  std::string safe;
  for (const char c : text)
    safe += c == '<' || c == '>' || c == '&' ? fmt::format("&#{};", int{c}) : std::string(1, c);
  return safe;
}

std::string text_at(double x, double y, const char* anchor, const std::string& text,
                    const char* color = "black") {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}" fill="{}">{}</text>)"
                     "\n",
                     x, y, anchor, color, escaped(text));
}

/// Axes from 0, with a grid.
struct Plot {
  double left;
  double steps;
  double top;

  double x(double step) const { return left + plot_width * step / steps; }
  double y(double value) const { return plot_top + plot_height * (1 - value / top); }

  std::string frame(const char* title) const {
    std::string svg = text_at(x(steps / 2), plot_top - line_height, "middle", title) +
                      text_at(x(steps / 2), y(0) + 2 * line_height, "middle", "Step");
    for (const double part : {0.0, 0.25, 0.5, 0.75, 1.0}) {
      svg += fmt::format(R"(<path d="M{} {:.1f}h{}" stroke="#ddd"/>)"
                         "\n",
                         left, y(part * top), plot_width);
      svg += text_at(left - 6, y(part * top) + 4, "end", fmt::format("{:.3g}", part * top));
      const double step = std::round(part * steps);
      svg += text_at(x(step), y(0) + line_height, "middle", fmt::format("{:.0f}", step));
    }
    return svg;
  }

  template <class Value>
  std::string curve(const std::vector<LogEntry>& log, const char* color, const Value& value_of) const {
    std::string points;
    for (const LogEntry& entry : log) {
      if (!std::isnan(value_of(entry)))
        points += fmt::format("{:.1f},{:.1f} ", x(entry.step), y(value_of(entry)));
    }
    return fmt::format(R"(<polyline points="{}" fill="none" stroke="{}" stroke-width="2"/>)"
                       "\n",
                       points, color);
  }
};

}  // namespace

std::string log_as_csv(const std::vector<LogEntry>& log, const std::vector<ClassInfo>& classes) {
  std::string csv = "step,seconds,points,learning_rate,loss,mean_iou";
  for (const ClassInfo& entry : classes) csv += fmt::format(",iou_{}", entry.code);
  for (const LogEntry& entry : log) {
    csv += fmt::format("\n{:.0f},{:.1f},{:.0f},{:.4g},{:.5g}", entry.step, entry.seconds, entry.points,
                       entry.rate, entry.loss);
    for (size_t column = 0; column <= classes.size(); ++column) {
      csv += entry.ious.empty() || std::isnan(entry.ious[column])
                 ? ","
                 : fmt::format(",{:.4f}", entry.ious[column]);
    }
  }
  return csv + "\n";
}

std::string log_as_svg(const std::vector<LogEntry>& log, const std::vector<ClassInfo>& classes) {
  constexpr std::array colors{"#0072b2", "#009e73", "#d55e00", "#cc79a7",
                              "#e69f00", "#56b4e9", "#999999", "#882255"};
  double highest = 1e-9;
  for (const LogEntry& entry : log) highest = std::max(highest, entry.loss);
  const double unit = 4 * std::pow(10, std::floor(std::log10(highest)) - 1);
  const Plot losses{60, log.empty() ? 1 : log.back().step, unit * std::ceil(highest / unit)};
  const Plot ious{losses.left + plot_width + 70, losses.steps, 100};
  std::string svg = fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="1040" height="{}" font-family="sans-serif" font-size="13">)"
      "\n"
      R"(<rect width="100%" height="100%" fill="white"/>)"
      "\n",
      plot_top + std::max(plot_height, line_height * static_cast<double>(classes.size())) + 3 * line_height);
  svg += losses.frame("Training loss") + ious.frame("Validation IoU, %");
  svg += losses.curve(log, "black", [](const LogEntry& entry) { return entry.loss; });
  for (size_t line = 0; line <= classes.size(); ++line) {
    const char* color = line == 0 ? "black" : colors[(line - 1) % colors.size()];
    svg += ious.curve(
        log, color, [&](const LogEntry& entry) { return entry.ious.empty() ? NAN : 100 * entry.ious[line]; });
    svg += text_at(ious.left + plot_width + 16, plot_top + line_height * static_cast<double>(line), "start",
                   line == 0 ? "mean" : fmt::format("{} {}", classes[line - 1].code, classes[line - 1].name),
                   color);
  }
  return svg + "</svg>\n";
}

}  // namespace kpconv
