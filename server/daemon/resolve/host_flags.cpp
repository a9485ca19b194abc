#include "server/daemon/resolve/host_flags.hpp"

#include <algorithm>
#include <set>

#include <kiln/error.hpp>

#include "base/text.hpp"
#include "proto/values/flags.hpp"

namespace kiln::server {
namespace {

constexpr std::string_view switches =
    "-cuda --cuda -cubin --cubin -fatbin --fatbin -ptx --ptx -c --compile -dw --device-w -link "
    "--link -lib --lib -run --run -shared --shared -M --generate-dependencies -MM "
    "--generate-nonsystem-dependencies -MD --generate-dependencies-with-compile -MMD "
    "--generate-nonsystem-dependencies-with-compile -MP --generate-dependency-targets -objtemp "
    "--objdir-as-tempdir -allow-unsupported-compiler --allow-unsupported-compiler -use-local-env "
    "--use-local-env -force-cl-env-setup --force-cl-env-setup -pg --profile -g --debug -noeh "
    "--no-exceptions -expt-relaxed-constexpr --expt-relaxed-constexpr -extended-lambda "
    "--extended-lambda -expt-extended-lambda --expt-extended-lambda -m64 --m64 "
    "-forward-unknown-to-host-compiler --forward-unknown-to-host-compiler "
    "-forward-unknown-to-host-linker --forward-unknown-to-host-linker -forward-unknown-opts "
    "--forward-unknown-opts -noprof --dont-use-profile -v --verbose -keep --keep -save-temps "
    "--save-temps --no-align-double -nodlink --no-device-link -keep-device-functions "
    "--keep-device-functions -src-in-ptx --source-in-ptx -no-compress --no-compress -aug-hls "
    "--augment-host-linker-script -r --relocatable-link -jobserver --jobserver -nohdinitlist "
    "--no-host-device-initializer-list -nohdmoveforward --no-host-device-move-forward "
    "-Wno-deprecated-gpu-targets -Wall -Wextra -fPIC -fopenmp -pthread -pedantic -pipe -static "
    "-rdynamic -ffast-math -fexceptions -frtti -fpermissive -fwrapv -fpic -fPIE -fpie -Os -Og "
    "-Ofast -O0 -O1 -O2 -O3";

constexpr std::string_view with_a_value =
    "-o --output-file -odir --output-directory -MF --dependency-output -MT "
    "--dependency-target-name -l --library -L --library-path -ccbin --compiler-bindir -arbin "
    "--archiver-binary -cudart --cudart -cudadevrt --cudadevrt -ldir --libdevice-directory "
    "-target-dir --target-directory -O --optimize -ftemplate-backtrace-limit "
    "--ftemplate-backtrace-limit -x --x -m --machine -Xcompiler --compiler-options -Xlinker "
    "--linker-options -Xarchive --archive-options -Xnvlink --nvlink-options -Xfatbin "
    "-static-global-template-stub --static-global-template-stub "
    "-device-entity-has-hidden-visibility --device-entity-has-hidden-visibility -t --threads "
    "-split-compile-extended --split-compile-extended "
    "-fdevice-time-trace --fdevice-time-trace -keep-dir --keep-dir -time --time -run-args "
    "--run-args -idp --input-drive-prefix -ddp --dependency-drive-prefix -dp --drive-prefix -e "
    "--entries -default-stream --default-stream -qpp-config --qpp-config -hls --host-linker-script "
    "-compress-mode --compress-mode -frandom-seed --frandom-seed";

// The host compiler's own, which nvcc forwards. No wider, so that a misspelt -fmad is refused.
constexpr std::string_view families =
    "-W* --W* -L* -fno-* -fopenmp* -fvisibility* -fdiagnostics-* -fstack-* -fsanitize* -funroll-* "
    "-flto* -fomit-* -fstrict-* -ftree-* -fcf-protection* -ffunction-sections -fdata-sections "
    "-ffile-prefix-map* -fdebug-* -fmessage-length* -march=* -mtune=* -mcpu=* -mavx* -msse* -mfma "
    "-mf16c -mno-* -ggdb* -gdwarf* -g1 -g2 -g3";

// The host compiler's flags that define macros, or change which it defines. No other reaches it,
// since some run programs or read files. -march=native would make the key depend on the machine.
constexpr std::string_view defining_macros =
    "-O -O0 -O1 -O2 -O3 -Os -Og -Ofast -fopenmp -pthread -fPIC -fpic -fPIE -fpie -fno-PIC -fno-pic "
    "-fno-PIE -fno-pie -ffast-math -fno-fast-math -ffinite-math-only -fno-finite-math-only "
    "-fno-math-errno -fexceptions -fno-exceptions -frtti -fno-rtti -fno-inline -fconcepts "
    "-fcoroutines -fchar8_t -fno-char8_t -fstack-protector* -fno-stack-protector -march=* -mcpu=* "
    "-mavx* -msse* -mssse3 -mfma -mf16c -mbmi* -mpopcnt -mno-avx* -mno-sse* -mno-fma";

constexpr std::string_view architecture_flags =
    "-arch --gpu-architecture -code --gpu-code -gencode --generate-code";
constexpr std::string_view standard_flags = "-std --std";
constexpr std::string_view relocatable = "-rdc --relocatable-device-code";
constexpr std::string_view relocatable_switches = "-dc --device-c";
constexpr std::string_view linking_switches =
    "-dlto --dlink-time-opt -lto --lto -gen-opt-lto --gen-opt-lto -ewp --extensible-whole-program "
    "-dlink --device-link";

// Their value may look like a host flag, as in -Xptxas -O3.
constexpr std::string_view for_another_tool = "-Xptxas --ptxas-options -Xcudafe";
constexpr std::string_view warnings_as_errors = "-Werror --Werror";
constexpr std::string_view device_warnings = "all-warnings deprecated-declarations";

std::vector<std::string> words_in(std::string value) {
  std::ranges::replace_if(
      value,
      [](char letter) { return std::string_view(",=[]\"'").find(letter) != std::string::npos; },
      ' ');
  return split(value, ' ');
}

// As in -O3, -t0 and -lcublas. A misspelt -lineinfo must not pass for a library.
bool has_its_value_attached(const std::string& word) {
  if (word.size() <= 2) return false;
  if (word.starts_with("-l"))
    return !word.starts_with("-line") && word != "-ltoir" &&
           nearest(word, std::vector<std::string>{"-lineinfo"}).empty();
  return matches_any(word, "-O* -t*") &&
         word.find_first_not_of("0123456789", 2) == std::string::npos;
}

bool defines_macros(const std::string& flag) {
  constexpr std::string_view plain = "abcdefghijklmnopqrstuvwxyzCEIOP0123456789_-+=.";
  return matches_any(flag, defining_macros) && !flag.ends_with("=native") &&
         flag.find_first_not_of(plain) == std::string::npos;
}

// What one of nvcc's own flags gives its preprocessor, if anything.
std::string meaning_to_preprocessor(const std::string& name, const std::string& value) {
  if (name.ends_with("-extended-lambda")) return "-D__CUDACC_EXTENDED_LAMBDA__";
  if (name.ends_with("-expt-relaxed-constexpr")) return "-D__CUDACC_RELAXED_CONSTEXPR__";
  if (matches_any(name, relocatable) ? value == "true"
                                     : value.empty() && matches_any(name, relocatable_switches))
    return std::string(relocatable_macro);
  if (name.ends_with("-default-stream"))
    return value == "per-thread" ? "-DCUDA_API_PER_THREAD_DEFAULT_STREAM=1" : "";
  if (matches_any(name, "-noeh --no-exceptions")) return "-fno-exceptions";
  std::string flag = name;
  if (matches_any(name, "-O --optimize")) {
    flag = "-O" + value;
  } else if (!value.empty()) {
    flag += '=' + value;
  }
  return defines_macros(flag) ? flag : "";
}

// The dialect that nvcc's own -std asks for, as in "17".
std::string standard_among(std::span<const proto::Flag> flags) {
  std::string standard = "17";
  for (const proto::Flag& flag : flags) {
    if (matches_any(flag.name, standard_flags) && flag.value.starts_with("c++"))
      standard = flag.value.substr(3);
  }
  return standard;
}

// A word of an -Xcompiler that Kiln cannot follow. nvcc's shell would take quotes away.
bool changes_the_source(const std::string& word, const std::string& standard) {
  if (word.starts_with("-std=")) return !word.ends_with("++" + standard);
  const std::string bare = word.substr(std::min(word.size(), word.find_first_not_of("\"'")));
  return matches_any(bare,
                     "@* -D -U -I* -include* -imacros* -isystem* -iquote* -idirafter* "
                     "-undef -nostdinc* -ansi -trigraphs -finput-charset* -fexec-charset*") ||
         (bare != word && matches_any(bare, "-D* -U*"));
}

// Sorts the words of an -Xcompiler. nvcc preprocesses device code with the host compiler, so that
// one's macros reach it too.
void take_compiler_options(std::string value, const std::string& standard, HostFlags& taken,
                           std::vector<std::string>& macros) {
  std::ranges::replace(value, ',', ' ');
  std::vector<std::string> ignored;
  for (std::string& word : split(value, ' ')) {
    if (changes_the_source(word, standard)) {
      throw Error(ErrorCode::invalid_argument,
                  concat("The host compiler's flag '", printable(word),
                         "' is refused: under nvcc it changes what device code reads. Give it as "
                         "nvcc's own -D, -U, -I, -include or -std, outside -Xcompiler."));
    }
    if (matches_any(word, "-funsigned-char -fshort-enums -fshort-wchar -fpack-struct*")) {
      throw Error(
          ErrorCode::invalid_argument,
          concat("The compiler flag '", printable(word),
                 "' is refused: it changes the host's types, and device code cannot follow. "
                 "Spell those types out in the source instead."));
    }
    if (word.size() > 2 && matches_any(word, "-D* -U*")) {
      macros.push_back(std::move(word));
    } else {
      (defines_macros(word) ? taken.for_preprocessor : ignored).push_back(std::move(word));
    }
  }
  if (!ignored.empty()) taken.ignored.push_back("-Xcompiler " + join(ignored, ","));
}

bool takes_the_next(const std::string& word, const std::string& next) {
  if (matches_any(word, warnings_as_errors)) return !next.starts_with('-');
  return std::ranges::any_of(
      std::initializer_list<std::string_view>{with_a_value, architecture_flags, relocatable,
                                              standard_flags, for_another_tool},
      [&](std::string_view names) { return matches_any(word, names); });
}

}  // namespace

std::string HostFlags::only_target() const {
  std::set<std::string> versions;
  std::string_view kind = "compute_";
  for (const std::string& word : words_in(join(architectures, " "))) {
    if (matches_any(word, "all all-major native")) return {};
    if (!matches_any(word, "sm_* compute_* lto_*")) continue;
    versions.insert(word.substr(word.find('_') + 1));
    if (!word.starts_with("compute_")) kind = "sm_";
  }
  return versions.size() == 1 ? concat(kind, *versions.begin()) : "";
}

std::vector<std::string> HostFlags::notes(const std::string& target) const {
  std::vector<std::string> notes;
  const auto note = [&](const std::vector<std::string>& flags, std::string_view why) {
    if (!flags.empty()) notes.push_back(printable(concat("Ignored ", join(flags, " "), why)));
  };
  note(ignored, ", which device code does not need.");
  if (!architectures.empty() && only_target() != target) {
    note(architectures,
         concat(": the code is for ", target, ". To choose, name a target (--target)."));
  }
  note(linking,
       ": Kiln chooses how to link. Name further files with --link, or ask for an object with "
       "--emit.");
  return notes;
}

HostFlags take_host_flags(std::vector<std::string>& flags) {
  HostFlags taken;
  std::vector<std::string> macros;  // nvcc gives the host compiler these before its own.
  std::vector<std::string> left;
  const std::vector<proto::Flag> parsed = proto::parse_flags(flags, {.takes_next = takes_the_next});
  const std::string standard = standard_among(parsed);
  for (const proto::Flag& flag : parsed) {
    const auto& [name, value, words] = flag;
    const std::string written = flag.written();
    const bool has_value = flag.has_value();

    const auto is_device_warning = [](const std::string& kind) {
      return matches_any(kind, device_warnings);
    };
    const bool is_for_device =
        matches_any(name, warnings_as_errors)
            ? std::ranges::any_of(words_in(value), is_device_warning)
            : matches_any(name, "*-Wno-deprecated-declarations *-Wreorder --Wconversion");

    if (has_value && matches_any(name, "-Xcompiler --compiler-options")) {
      take_compiler_options(value, standard, taken, macros);
    } else if (std::string meaning = meaning_to_preprocessor(name, value); !meaning.empty()) {
      taken.for_preprocessor.push_back(std::move(meaning));
    } else if (has_value && matches_any(name, architecture_flags)) {
      taken.architectures.push_back(written);
    } else if (matches_any(written, linking_switches)) {
      taken.linking.push_back(written);
    } else if (!is_for_device &&
               (matches_any(written, switches) || matches_any(words[0], families) ||
                has_its_value_attached(words[0]) ||
                (has_value && matches_any(name, with_a_value)))) {
      taken.ignored.push_back(written);
    } else {
      left.insert(left.end(), words.begin(), words.end());
    }
  }
  flags = std::move(macros);
  flags.insert(flags.end(), left.begin(), left.end());
  return taken;
}

std::vector<std::string> host_flag_names() {
  return split(concat(switches, ' ', with_a_value, ' ', architecture_flags, ' ',
                      relocatable_switches, ' ', linking_switches),
               ' ');
}

}  // namespace kiln::server
