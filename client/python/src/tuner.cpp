#include "client/python/src/tuner.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <bit>
#include <unordered_map>

#include <kiln/client.hpp>

#include "client/python/src/conversions.hpp"
#include "client/python/src/launcher.hpp"
#include "client/python/src/passing.hpp"

namespace kiln::python {
namespace {

using namespace nb::literals;

nb::object tuning(const char* name) {
  return nb::module_::import_("kiln._tuning").attr(name);
}

std::vector<Value> key_of(nb::handle key) {
  std::vector<Value> values;
  const auto add = [&](nb::handle item) {
    if (std::int64_t number = 0; PyLong_CheckExact(item.ptr()) && nb::try_cast(item, number)) {
      values.emplace_back(number);
    } else {
      const bool is_text = PyUnicode_CheckExact(item.ptr());
      values.emplace_back(
          nb::cast<std::string>(is_text ? nb::borrow(item) : tuning("key_text")(item)));
    }
  };
  if (!PyTuple_Check(key.ptr()) && !PyList_Check(key.ptr())) {
    add(key);
    return values;
  }
  const nb::tuple items(key);
  values.reserve(items.size());
  for (const nb::handle item : items) add(item);
  return values;
}

nb::dict dict_of(const Config& config) {
  nb::dict values;
  for (const auto& [name, value] : config.entries())
    values[name.c_str()] = value.number() ? nb::cast(*value.number()) : text_of(value.text());
  return values;
}

Dim3 grid_for(nb::handle grid, nb::handle config) {
  if (PyCallable_Check(grid.ptr()) == 0) return extent_of(grid, "grid");
  const auto extent = nb::steal(PyObject_CallOneArg(grid.ptr(), config.ptr()));
  if (!extent.is_valid()) throw nb::python_error();
  return extent_of(extent, "grid");
}

Output::Type type_named(std::string_view dtype) {
  using enum Output::Type;
  if (dtype == "float16" || dtype == "complex32") return float16;
  if (dtype == "float32" || dtype == "complex64") return float32;
  if (dtype == "float64" || dtype == "complex128") return float64;
  if (dtype == "float8_e4m3fn") return float8_e4m3;
  if (dtype == "float8_e5m2") return float8_e5m2;
  return dtype == "bfloat16" ? bfloat16 : bytes;
}

// The arrays of one search, which stay valid and ordered with its stream while this lives.
class SearchArrays {
 public:
  SearchArrays(int device, std::uintptr_t stream) : device_(device), stream_(stream) {}

  // Nothing for what is no array on the GPU.
  std::optional<Output> take(nb::handle array) {
    if (nb::isinstance<Strided>(array)) array = nb::cast<const Strided&>(array).array;
    std::optional<ArrayView> view = python::view_of(array, std::nullopt, device_);
    if (!view || view->device != device_) return std::nullopt;
    if (view->disguise != nullptr)
      throw nb::value_error((std::string("An output or a reference ") + view->disguise).c_str());
    if (!view->is_contiguous) strided_.push_back(std::bit_cast<const void*>(view->address));
    nb::module_::import_("kiln._ordering").attr("wait")(stream_, view->stream.value_or(0));
    kept_.insert(kept_.end(), {nb::borrow(array), view->loan});
    const auto bytes =
        nb::cast<std::size_t>(tuning("byte_count")(array, view->dtype, view->is_contiguous));
    dtypes_[view->address] = view->dtype;
    return Output(std::bit_cast<void*>(view->address), bytes, type_named(view->dtype));
  }

  std::vector<Output> take_all(nb::handle arrays, const std::string& keyword) {
    if (!PyTuple_Check(arrays.ptr()) && !PyList_Check(arrays.ptr()))
      throw nb::type_error((keyword + " must be a tuple or a list of arrays.").c_str());
    std::vector<Output> all;
    for (const nb::handle array : nb::tuple(arrays)) {
      const std::optional<Output> output = take(array);
      if (!output)
        throw nb::type_error(
            ("Each of " + keyword + " must be an array on the kernel's GPU.").c_str());
      all.push_back(*output);
    }
    return all;
  }

  std::vector<const void*> take_results(nb::handle given, const std::vector<Output>& outputs) {
    const bool are_many = PyTuple_Check(given.ptr()) || PyList_Check(given.ptr());
    std::vector<const void*> results;
    for (const nb::handle result : are_many ? nb::tuple(given) : nb::make_tuple(given)) {
      if (results.size() >= outputs.size()) {
        results.push_back(nullptr);  // libkiln says how many are wanted.
        continue;
      }
      const Output& output = outputs[results.size()];
      const std::string wanted = dtype_at(output.data);
      std::optional<Output> found = take(result);
      std::string dtype = found ? dtype_at(found->data) : "";
      if (!found) {
        const nb::object bytes = kept_.emplace_back(tuning("host_bytes")(result));
        found.emplace(PyBytes_AsString(bytes.ptr()), nb::len(bytes), output.type);
        dtype = nb::str(nb::handle(result.attr("dtype"))).c_str();
      }
      if (std::ranges::count(strided_, output.data) + std::ranges::count(strided_, found->data) > 0)
        throw nb::value_error("A reference and its output must both be contiguous.");
      if (dtype != wanted || found->bytes != output.bytes) {
        throw nb::type_error(("The reference gives " + std::to_string(found->bytes) + " bytes of " +
                              dtype + " for an output that has " + std::to_string(output.bytes) +
                              " bytes of " + wanted + ".")
                                 .c_str());
      }
      results.push_back(found->data);
    }
    return results;
  }

 private:
  std::string dtype_at(const void* data) { return dtypes_[std::bit_cast<std::uintptr_t>(data)]; }

  int device_;
  std::uintptr_t stream_;
  std::vector<nb::object> kept_;
  std::vector<const void*> strided_;
  std::unordered_map<std::uintptr_t, std::string> dtypes_;
};

// The arguments of Tuner.launch and Tuner.tune.
struct TunedCall {
  nb::handle grid, arguments, key, stream, outputs, scratch, reference;
};

// The GIL guards it.
class PythonTuner {
 public:
  PythonTuner(Tuner tuner, std::optional<int> device) : tuner_(std::move(tuner)), device_(device) {}

  void launch(const TunedCall& call) {
    const Tuned* tuned = decide(call, IfEmpty::skip);
    if (tuned == nullptr) return;
    const Entry& entry = entry_of(*tuned);
    entry.launcher.launch({.grid = grid_for(call.grid, entry.config)}, call.arguments, call.stream);
  }

  nb::object tune(const TunedCall& call) { return describe(*decide(call, IfEmpty::refuse)); }

  nb::object find(nb::handle key) {
    const std::vector<Value> values = key_of(key);
    const Tuned* tuned = on_device(device_, [&] { return tuner_.find(values); });
    return tuned != nullptr ? describe(*tuned) : nb::none();
  }

  [[nodiscard]] nb::object first() const {
    return describe(std::make_shared<Tuned>(on_device(device_, [&] { return tuner_.first(); })));
  }

 private:
  enum class IfEmpty : std::uint8_t { skip, refuse };

  struct Entry {
    Launcher launcher;
    nb::dict config;
  };

  const Entry& entry_of(const Tuned& tuned) {
    if (const auto found = entries_.find(&tuned); found != entries_.end()) return found->second;
    return entries_.emplace(&tuned, Entry{Launcher(tuned.kernel), dict_of(tuned.config)})
        .first->second;
  }

  [[nodiscard]] nb::object describe(const Tuned& tuned) const {
    return describe({std::make_shared<Tuner>(tuner_), &tuned});
  }

  // Converting the trials would take as long as getting the decision, so it waits for their use.
  static nb::object describe(const std::shared_ptr<const Tuned>& tuned) {
    const auto trials = [tuned] {
      const nb::object type = tuning("Trial");
      nb::list all;
      for (const Trial& trial : tuned->trials) {
        all.append(type(dict_of(trial.config), to_string(trial.outcome), trial.microseconds,
                        trial.runs, text_of(trial.detail)));
      }
      return all;
    };
    return tuning("Tuned")(Launcher(tuned->kernel), dict_of(tuned->config), tuned->microseconds,
                           tuned->key, tuned->searched_here, nb::cpp_function(trials));
  }

  const Tuned* decide(const TunedCall& call, IfEmpty if_empty) {
    Problem problem{.key = key_of(call.key)};
    std::optional<ContextGuard> guard;
    if (device_) guard.emplace(*device_);
    const Tuned* tuned = tuner_.loaded(problem.key);
    if (tuned == nullptr) tuned = on_device({}, [&] { return tuner_.find(problem.key); });
    if (tuned != nullptr) return tuned;

    problem.grid = [&call](const Config& config) {
      const nb::gil_scoped_acquire held;
      return grid_for(call.grid, dict_of(config));
    };
    const auto is_skipped = [&] {
      return if_empty == IfEmpty::skip && !on_device({}, [&] { return tuner_.has_work(problem); });
    };
    // The grid alone usually tells, and to unload a kernel waits for the GPU.
    if (is_skipped()) return nullptr;
    const Launcher first(on_device({}, [&] { return tuner_.first().kernel; }));
    first.lend(
        call.arguments, call.stream, [&](const void* const* pointers, std::uintptr_t stream) {
          SearchArrays arrays(first.kernel().device(), stream);
          describe_problem(problem, first, call, arrays);
          problem.stream = std::bit_cast<CUstream_st*>(stream);
          if (is_skipped()) return;
          tuned = on_device({}, [&] { return &tuner_.tune_pointers<false>(problem, pointers); });
        });
    if (tuned != nullptr && tuned->searched_here) tuning("warn_of_mismatches")(describe(*tuned));
    return tuned;
  }

  static void describe_problem(Problem& problem, const Launcher& first, const TunedCall& call,
                               SearchArrays& arrays) {
    problem.scratch = arrays.take_all(call.scratch, "scratch");
    std::vector<Output> written = written_arrays(first, call, arrays);
    if (call.outputs.is_none()) {
      std::erase_if(written, [&](const Output& each) {
        return std::ranges::count(problem.scratch, each.data, &Output::data) > 0;
      });
      problem.outputs = std::move(written);
    } else {
      problem.outputs = arrays.take_all(call.outputs, "outputs");
      problem.scratch.insert(problem.scratch.end(), written.begin(), written.end());
    }

    if (call.reference.is_none()) return;
    problem.reference = [&] {
      const nb::gil_scoped_acquire held;
      return arrays.take_results(call.reference(), problem.outputs);
    };
  }

  // Those that are passed for a pointer that is not to const.
  static std::vector<Output> written_arrays(const Launcher& first, const TunedCall& call,
                                            SearchArrays& arrays) {
    using Kind = ParameterType::Kind;
    const KernelInfo& info = first.kernel().info();
    std::vector<Output> written;
    for (std::size_t i = 0; const nb::handle value : nb::tuple(call.arguments)) {
      const ParameterType& type = first.types()[i];
      const bool is_table =
          i < info.parameter_types.size() && std::ranges::count(info.parameter_types[i], '*') > 1;
      const bool may_point =
          type.kind == Kind::pointer ||
          (type.kind == Kind::unknown && info.parameter_sizes[i] == sizeof(void*));
      const bool is_struct =
          !may_point && type.kind != Kind::number && info.parameter_sizes[i] >= sizeof(void*);
      ++i;
      if ((is_table || is_struct) && call.outputs.is_none()) {
        throw nb::value_error(("Cannot tune " + info.name + ": argument " + std::to_string(i) +
                               " may hold pointers, so Kiln cannot tell what the kernel writes. "
                               "Name those arrays with outputs=.")
                                  .c_str());
      }
      if (!may_point || type.points_to_const || value.is_none()) continue;
      if (const auto output = arrays.take(value)) written.push_back(*output);
    }
    return written;
  }

  Tuner tuner_;
  std::optional<int> device_;
  std::unordered_map<const Tuned*, Entry> entries_;
};

using Named = std::vector<std::pair<std::string, std::vector<std::string>>>;
using Listed = std::vector<std::vector<std::pair<std::string, std::string>>>;

template <class Method>
void bind_call(nb::class_<PythonTuner>& tuner, const char* name, Method method) {
  tuner.def(
      name,
      [method](PythonTuner& self, nb::handle grid, nb::handle arguments, nb::handle key,
               nb::handle stream, nb::handle outputs, nb::handle scratch, nb::handle reference) {
        return (self.*method)({grid, arguments, key, stream, outputs, scratch, reference});
      },
      "grid"_a, "args"_a, nb::kw_only(), "key"_a.none() = nb::tuple(), "stream"_a = nb::none(),
      "outputs"_a = nb::none(), "scratch"_a = nb::tuple(), "reference"_a = nb::none());
}

}  // namespace

void bind_tuner(nb::module_& module) {
  nb::class_<PythonTuner> tuner(module, "Tuner", "A kernel with a space of configurations.");
  bind_call(tuner, "launch", &PythonTuner::launch);
  bind_call(tuner, "tune", &PythonTuner::tune);
  tuner.def("find", &PythonTuner::find, "key"_a.none() = nb::tuple())
      .def("first", &PythonTuner::first);

  tuner.def_static(
      "_of",
      [](const Client& client, const Request& request, const Named& parameters,
         const Listed& configs, std::vector<std::string> restrictions, std::string block,
         std::string cluster, std::string shared_bytes, Seconds budget, Seconds run_limit,
         std::optional<double> tolerance, bool cold_cache, bool progress,
         std::optional<int> device) {
        Space space{.restrictions = std::move(restrictions),
                    .block = std::move(block),
                    .cluster = std::move(cluster),
                    .shared_bytes = std::move(shared_bytes)};
        for (const auto& [name, values] : parameters)
          space.parameters.push_back({name, {values.begin(), values.end()}});
        for (const auto& entries : configs)
          space.configs.emplace_back(std::vector<Config::Entry>(entries.begin(), entries.end()));
        TuneOptions options{.tolerance = tolerance,
                            .cold_cache = cold_cache,
                            .progress = progress ? show_progress : nullptr};
        options.budget = duration_of(budget).value_or(options.budget);
        options.run_limit = duration_of(run_limit).value_or(options.run_limit);
        return PythonTuner(client.autotune(request, space, options), device);
      },
      "client"_a, "request"_a, "parameters"_a, "configs"_a, "restrictions"_a, "block"_a,
      "cluster"_a, "shared_bytes"_a, "budget"_a = nb::none(), "run_limit"_a = nb::none(),
      "tolerance"_a = nb::none(), "cold_cache"_a = true, "progress"_a = true, "device"_a.none());
}

}  // namespace kiln::python
