// Gets a kernel by name, in C.
#include <kiln/kiln.h>
#include <stdio.h>
#include <stdlib.h>

static void check(kiln_error* error) {
  if (error == NULL) return;
  fprintf(stderr, "%s\n", kiln_error_message(error));
  exit(1);
}

int main(void) {
  kiln_client* client = NULL;
  kiln_source* source = NULL;
  kiln_artifact* artifact = NULL;
  kiln_artifact_info info = {.size = sizeof info};
  check(kiln_client_open(NULL, &client));
  check(kiln_source_library("softmax", &source));
  const kiln_request request = {.size = sizeof request, .source = source, .target = "sm_86"};
  check(kiln_client_compile(client, &request, &artifact));
  check(kiln_artifact_describe(artifact, &info));
  printf("%.3s %s %s\n", info.code + 1, info.target, info.kernels.items[0]);
  kiln_artifact_free(artifact);
  kiln_source_free(source);
  kiln_client_free(client);
  return 0;
}
