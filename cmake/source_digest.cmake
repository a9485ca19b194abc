# Run as a script. Writes OUTPUT, a C++ file that defines kiln::proto::source_digest() as the digest
# of FILES, which are named from the project's root.
foreach(file IN LISTS FILES)
  file(SHA256 ${file} hash)
  string(APPEND listing "${file} ${hash}\n")
endforeach()
string(SHA256 digest "${listing}")
file(WRITE ${OUTPUT}
  "namespace kiln::proto {\nconst char* source_digest() { return \"${digest}\"; }\n}\n")
