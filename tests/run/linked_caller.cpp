// Makes the compiles that a file lists, as caller.py does, through the NVRTC that it is linked
// with.

#include <nvrtc.h>
#include <unistd.h>

#include <fstream>
#include <iostream>

#include <nlohmann/json.hpp>

namespace {

using Json = nlohmann::json;

std::vector<const char*> words_in(const Json& list) {
  std::vector<const char*> words;
  for (const Json& word : list) words.push_back(word.get_ref<const std::string&>().c_str());
  return words;
}

Json output(nvrtcProgram program, auto get_size, auto get_bytes) {
  std::size_t size = 0;
  const nvrtcResult sized = get_size(program, &size);
  std::string bytes(size, '\0');
  return {sized, get_bytes(program, bytes.data()), size, std::hash<std::string>()(bytes)};
}

Json compile(const Json& each) {
  if (::chdir(each.at("folder").get<std::string>().c_str()) != 0) return nullptr;
  const auto headers = words_in(each.at("headers"));
  const auto options = words_in(each.at("options"));
  nvrtcProgram program = nullptr;
  nvrtcCreateProgram(&program, each.at("source").get<std::string>().c_str(),
                     each.at("name").get<std::string>().c_str(), static_cast<int>(headers.size()),
                     headers.data(), words_in(each.at("header_names")).data());
  for (const char* name : words_in(each.at("expressions"))) nvrtcAddNameExpression(program, name);

  Json answer = {
      {"status", nvrtcCompileProgram(program, static_cast<int>(options.size()), options.data())},
      {"log", output(program, nvrtcGetProgramLogSize, nvrtcGetProgramLog)},
      {"PTX", output(program, nvrtcGetPTXSize, nvrtcGetPTX)},
      {"CUBIN", output(program, nvrtcGetCUBINSize, nvrtcGetCUBIN)},
      {"LTOIR", output(program, nvrtcGetLTOIRSize, nvrtcGetLTOIR)}};
  for (const char* name : words_in(each.at("expressions"))) {
    const char* symbol = "";
    answer["symbols"].push_back(nvrtcGetLoweredName(program, name, &symbol));
    answer["symbols"].push_back(symbol != nullptr ? symbol : "null");
  }
  nvrtcDestroyProgram(&program);
  return answer;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) return 2;
  for (const Json& each : Json::parse(std::ifstream(argv[1]))) std::cout << compile(each) << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
