// A write to a dirty page of a shared memory map changes none of the file's timestamps.

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <filesystem>

#include "base/descriptor.hpp"
#include "base/file_version.hpp"
#include "base/text.hpp"
#include "tests/support/daemon.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/raw_nvrtc.hpp"
#include "tests/support/requests.hpp"

namespace kiln::test {
namespace {

// A file whose text ends in a digit, in a page that is dirty from the start.
class MappedDigit {
 public:
  MappedDigit(const TempDir& dir, std::string_view name, std::string_view head = "#define N ")
      : path_(dir.write(name, concat(head, "0\n"))), size_(head.size() + 2) {
    const Descriptor file(::open(path_.c_str(), O_RDWR | O_CLOEXEC));
    void* map = ::mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
    if (map == MAP_FAILED) throw system_error("Cannot map " + path_);
    text_ = static_cast<char*>(map);
    set(1);
  }
  MappedDigit(const MappedDigit&) = delete;
  MappedDigit& operator=(const MappedDigit&) = delete;
  ~MappedDigit() { ::munmap(text_, size_); }

  // A file that has just changed is read again in any case, so this waits.
  void set(unsigned digit) {
    text_[size_ - 2] = static_cast<char>('0' + digit);
    EXPECT_TRUE(eventually([&] { return stamp_of(path_)->is_settled(); }));
  }

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_;
  std::size_t size_;
  char* text_ = nullptr;
};

// The parameter is a folder on disk, or on tmpfs.
class MappedEdits : public ::testing::TestWithParam<const char*> {
 protected:
  // The flags of a daemon whose only toolkit has the headers in "include".
  [[nodiscard]] Words own_toolkit() const {
    link_nvrtc(dir, ".");
    return {"--no-toolkit-search", "--toolkit", dir.path()};
  }

  TempDir dir{GetParam()};
};

INSTANTIATE_TEST_SUITE_P(Under, MappedEdits, ::testing::Values("/var/tmp", "/dev/shm"),
                         [](const auto& each) { return each.index == 0 ? "Disk" : "Tmpfs"; });

TEST_P(MappedEdits, ANewDaemonSeesThatNvrtcItselfWasOverwritten) {
  const Words flags = own_toolkit();
  const std::string real = first_toolkit().nvrtc;
  const std::string name = concat("lib/", file_name_of(real));
  const std::string bytes = read_text(real);
  ::unlink(dir.path(name).c_str());
  if (std::filesystem::space(dir.path()).available < 2 * bytes.size())
    GTEST_SKIP() << GetParam() << " has no room for a copy of NVRTC.";
  const Descriptor file(::open(dir.write(name, bytes).c_str(), O_RDWR | O_CLOEXEC));
  auto* start = static_cast<volatile char*>(
      ::mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0));
  *start = bytes[0];
  Daemon daemon(flags, {"KILN_TOOLKIT="});
  const Request request = text_request(sized("1"));
  ASSERT_EQ(size_in(daemon.client().compile(request)), 1);

  daemon.stop();
  *start = 0;
  daemon.restart();
  EXPECT_ERROR(daemon.client().compile(request), unsupported_target, "no usable NVRTC");
}

TEST_P(MappedEdits, AVersionTellsOfOneAnywhereInALargeFile) {
  MappedDigit file(dir, "large.h", std::string(200'000, ' '));
  const FileVersion taken = FileVersion::of(file.path());
  EXPECT_EQ(read_versioned_file(file.path(), 1'000'000).version, taken);
  EXPECT_TRUE(taken.is_at(file.path()));
  file.set(2);
  EXPECT_FALSE(taken.is_at(file.path()));

  file.set(3);
  const std::uint64_t number = version_number(file.path());
  EXPECT_EQ(version_number(file.path()), number);
  file.set(4);
  EXPECT_NE(version_number(file.path()), number);
}

TEST_P(MappedEdits, AreSeenByAClientThatReadTheHeaderOneThatHasAReceiptAndANewOne) {
  std::string includes = "#include <n.h>\n";
  for (int i = 0; i < 10; ++i) {
    dir.write(concat(i, ".h"), "");
    includes += concat("#include <", i, ".h>\n");
  }
  MappedDigit header(dir, "n.h");
  Request request = text_request(includes + sized("N"));
  request.include_dirs = {dir.path()};

  const Daemon daemon;
  const Client reader = daemon.client();
  for (const unsigned size : {1U, 2U, 3U}) {
    EXPECT_EQ(size_in(reader.compile(request)), size);
    const Client recalling = daemon.client();
    EXPECT_EQ(recalling.compile(request).origin(), Origin::memory);
    header.set(size + 1);
    EXPECT_EQ(size_in(daemon.client().compile(request)), size + 1);
    EXPECT_EQ(size_in(recalling.compile(request)), size + 1);
  }
}

TEST_P(MappedEdits, AreSeenInALibrary) {
  dir.write("k.cu", "#include \"n.h\"\n" + sized("N"));
  MappedDigit header(dir, "n.h");
  const Daemon daemon({"--library", dir.path()});
  const Request request{.source = Source::library("k"), .target = "sm_90a"};
  EXPECT_EQ(size_in(daemon.client().compile(request)), 1);
  header.set(2);
  EXPECT_EQ(size_in(daemon.client().compile(request)), 2);
}

TEST_P(MappedEdits, AreSeenInASystemHeader) {
  MappedDigit header(dir, "acme.h");
  const Daemon daemon({}, {"CPLUS_INCLUDE_PATH=" + dir.path()});
  const Request request = text_request("#include <acme.h>\n" + sized("N"));
  EXPECT_EQ(size_in(daemon.client().compile(request)), 1);
  EXPECT_EQ(daemon.client().compile(request).origin(), Origin::memory);
  header.set(2);
  EXPECT_EQ(size_in(daemon.client().compile(request)), 2);
}

TEST_P(MappedEdits, InAToolkitAreSeenByACompileByTheNextDaemonAndWhenTheMapIsClosed) {
  std::optional<MappedDigit> header(std::in_place, dir, "include/n.h");
  Daemon daemon(own_toolkit());
  const auto size_of = [&](const std::string& value) {
    return size_in(daemon.client().compile(text_request("#include <n.h>\n" + sized(value))));
  };
  EXPECT_EQ(size_of("N"), 1);
  header->set(2);
  EXPECT_EQ(size_of("N + 10"), 12);
  EXPECT_EQ(size_of("N"), 2);

  daemon.stop();
  header->set(3);
  daemon.start();
  EXPECT_EQ(size_of("N"), 3);

  // An overlay, which a container's disk is, does not tell when a map is closed.
  if (dir.path().starts_with("/var/tmp")) return;
  header->set(4);
  header.reset();
  EXPECT_EQ(size_of("N"), 4);
}

TEST_P(MappedEdits, InAToolkitAreSeenByACompileWhoseSnapshotReadTheHeader) {
  MappedDigit header(dir, "include/n.h", bulk() + "#define N ");
  const Daemon daemon(own_toolkit());
  const auto size_of = [&](const std::string& value) {
    return size_in(daemon.client().compile(text_request("#include <n.h>\n" + sized(value))));
  };
  EXPECT_EQ(size_of("N"), 1);
  EXPECT_EQ(size_of("N + 10"), 11);
  ASSERT_EQ(daemon.stats().warm_compiles, 1);
  header.set(2);
  EXPECT_EQ(size_of("N + 20"), 22);
}

}  // namespace
}  // namespace kiln::test
