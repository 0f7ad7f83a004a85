// recolab's track solver and seed graph in a C++ program, with nothing but ONNX Runtime.
//
//   g++ -std=c++17 tracking.cpp -I $ORT/include/onnxruntime/core/session -L $ORT/lib \
//       -Wl,-rpath,$ORT/lib -lonnxruntime -o tracking
//   ./tracking tracks solver.onnx < tracks.txt    a line for each track: 8 features, then its hits
//   ./tracking seeds model.onnx < seeds.txt       a line for each seed: 14 features
//
// It reads one event, and prints the positions of the kept lines. Copy `solve` or `filter`.

#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <cstdint>
#include <iostream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

constexpr std::int64_t trackWidth = 8, seedWidth = 14;
constexpr float minSeedScore = 0.1f;
using HitLists = std::vector<std::vector<std::int64_t>>;  // ids from 0, innermost hit first

template <typename T>
Ort::Value table(std::vector<T>& values, std::int64_t rows, std::int64_t columns) {
  const std::int64_t shape[] = {rows, columns};
  const auto memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  return Ort::Value::CreateTensor<T>(memory, values.data(), values.size(), shape, 2);
}

template <typename T>
std::vector<std::size_t> reaching(const Ort::Value& output, T least) {
  const std::size_t count = output.GetTensorTypeAndShapeInfo().GetElementCount();
  std::vector<std::size_t> kept;
  for (std::size_t row = 0; row < count; ++row) {
    if (output.GetTensorData<T>()[row] >= least) kept.push_back(row);
  }
  return kept;
}

// `features` has one track's eight after another's.
std::vector<std::size_t> solve(Ort::Session& solver, std::vector<float> features,
                               const HitLists& hits) {
  std::size_t slots = 0;
  for (const auto& list : hits) slots = std::max(slots, list.size());
  std::vector<std::int64_t> padded(hits.size() * slots, -1);
  for (std::size_t track = 0; track < hits.size(); ++track) {
    std::copy(hits[track].begin(), hits[track].end(), padded.begin() + track * slots);
  }
  const char *inputNames[] = {"x", "hits"}, *outputName = "kept";
  Ort::Value inputs[] = {table(features, hits.size(), trackWidth),
                         table(padded, hits.size(), slots)};
  const auto outputs = solver.Run(Ort::RunOptions{}, inputNames, inputs, 2, &outputName, 1);
  return reaching<std::int64_t>(outputs[0], 1);
}

// All of an event's seeds must come in one call, because the graph compares them.
std::vector<std::size_t> filter(Ort::Session& graph, std::vector<float> features) {
  const char *inputName = "x", *outputName = "y";
  const Ort::Value input = table(features, features.size() / seedWidth, seedWidth);
  const auto outputs = graph.Run(Ort::RunOptions{}, &inputName, &input, 1, &outputName, 1);
  return reaching(outputs[0], minSeedScore);
}

int main(int argc, char** argv) try {
  const std::string kind = argc == 3 ? argv[1] : "";
  if (kind != "tracks" && kind != "seeds") {
    throw std::runtime_error("Usage: tracking tracks|seeds FILE.onnx < event.txt");
  }
  std::vector<float> features;
  HitLists hits;
  for (std::string line; std::getline(std::cin, line);) {
    std::istringstream words(line);
    for (int column = 0; column < (kind == "tracks" ? trackWidth : seedWidth); ++column) {
      if (!(words >> features.emplace_back())) throw std::runtime_error("Too few numbers: " + line);
    }
    hits.emplace_back();
    for (std::int64_t hit; words >> hit;) hits.back().push_back(hit);
  }

  Ort::Env environment(ORT_LOGGING_LEVEL_WARNING, "recolab");
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(1);
  Ort::Session session(environment, argv[2], options);
  for (auto row : kind == "tracks" ? solve(session, features, hits) : filter(session, features)) {
    std::cout << row << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
