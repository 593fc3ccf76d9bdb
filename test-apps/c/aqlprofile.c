/* Counts three waves of a kernel through the aqlprofile table, with no profiler.
 *
 *   aqlprofile SCENARIO CODE_OBJECT KERNEL.kd BLOCK:EVENT...
 *
 * Prints a line for each event: its samples, each summed over the block's instances. */
#include <hsa/hsa_ext_amd.h>
#include <hsa/hsa_ven_amd_aqlprofile.h>
#include <string.h>

#include "gpu.h"

#define AQL(name) hsa_ven_amd_aqlprofile_##name
#define INFO(name) HSA_VEN_AMD_AQLPROFILE_INFO_##name
#define CALL(name, ...) (table.AQL(name)(__VA_ARGS__) ? FAIL("%s: %s", #name, last_error()) : (void)0)

typedef hsa_ext_amd_aql_pm4_packet_t packet_t;
typedef struct {
  AQL(profile_t) profile;
  packet_t start, read, stop;
  int can_read;
} session_t;

static AQL(pfn_t) table;
static hsa_amd_memory_pool_t pool;
static AQL(event_t) events[1024];

static const char *last_error(void) {
  const char *text;
  CHECK(table.AQL(error_string)(&text));
  return text;
}

static hsa_status_t note_pool(hsa_amd_memory_pool_t candidate, void *unused) {
  uint32_t flags = 0;
  hsa_amd_memory_pool_get_info(candidate, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS, &flags);
  if (flags & HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT) pool = candidate;
  return HSA_STATUS_SUCCESS;
}

static hsa_status_t find_pool(hsa_agent_t agent, void *unused) {
  return hsa_amd_agent_iterate_memory_pools(agent, note_pool, NULL);
}

static void *allocate(size_t bytes) {
  void *memory;
  CHECK(hsa_amd_memory_pool_allocate(pool, bytes, 0, &memory));
  CHECK(hsa_amd_agents_allow_access(1, &gpu, NULL, memory));
  return memset(memory, 0, bytes);
}

/* One event for each instance of each word's block. */
static uint32_t parse(char **words) {
  AQL(profile_t) profile = {.agent = gpu};
  uint32_t count = 0, number;
  for (char block[16]; *words; words++) {
    EXPECT(sscanf(*words, "%15[^:]:%u", block, &number) == 2);
    AQL(id_query_t) query = {.name = block};
    CALL(get_info, &profile, INFO(BLOCK_ID), &query);
    for (uint32_t instance = 0; instance < query.instance_count; instance++) {
      bool valid;
      events[count] = (AQL(event_t)){query.id, instance, number};
      CALL(validate_event, gpu, &events[count++], &valid);
      EXPECT(valid);
    }
  }
  return count;
}

static session_t prepare(const AQL(event_t) *list, uint32_t count) {
  session_t session = {{.agent = gpu, .events = list, .event_count = count}};
  AQL(profile_t) *profile = &session.profile;
  CALL(start, profile, NULL);
  profile->command_buffer.ptr = allocate(profile->command_buffer.size);
  profile->output_buffer.ptr = allocate(profile->output_buffer.size);
  CALL(start, profile, &session.start);
  CALL(stop, profile, &session.stop);
  session.can_read = !table.AQL(read)(profile, &session.read);
  return session;
}

static packet_t enable_packet(void) {
  AQL(profile_t) profile = {.agent = gpu};
  packet_t packet = {0};
  CALL(get_info, &profile, INFO(ENABLE_CMD), NULL);
  profile.command_buffer.ptr = allocate(profile.command_buffer.size);
  CALL(get_info, &profile, INFO(ENABLE_CMD), &packet);
  return packet;
}

static void run(packet_t packet) {
  packet.completion_signal = new_signal();
  submit(HSA_PACKET_TYPE_VENDOR_SPECIFIC, &packet);
  await(packet.completion_signal);
}

static void run_kernel(void) {
  hsa_kernel_dispatch_packet_t packet = dummy_packet();
  packet.kernarg_address = allocate(4096);
  *(void **)packet.kernarg_address = allocate(4096);
  submit(HSA_PACKET_TYPE_KERNEL_DISPATCH, &packet);
  await(packet.completion_signal);
}

/* By word of the command line, and by XCC and shader engine. */
static uint64_t sums[64][16];
static int samples[64], word;

static hsa_status_t add_sample(AQL(info_type_t) type, AQL(info_data_t) *sample, void *unused) {
  static int first;
  AQL(event_t) event = sample->pmc_data.event;
  if (!sample->sample_id && !event.block_index) {
    word = memcmp(&event, events, sizeof event) ? word + 1 : 0;
    first = samples[word];
  }
  sums[word][first + sample->sample_id] += sample->pmc_data.result;
  samples[word] = first + sample->sample_id + 1;
  return HSA_STATUS_SUCCESS;
}

/* Addresses are left out, so that two libraries can be compared. */
static void print_stream(const char *name, packet_t packet, const session_t *session) {
  uint32_t fields[16];
  memcpy(fields, &packet, sizeof fields);
  const uint32_t *at = (uint32_t *)((uint64_t)fields[3] << 32 | fields[2]);
  uint64_t output = (uint64_t)session->profile.output_buffer.ptr;
  printf("%s %08x %08x %08x %08x\n", name, fields[0], fields[1], fields[4], fields[5]);
  for (const uint32_t *end = at + (fields[4] & 0xfffff); at < end; puts("")) {
    uint32_t length = 2 + (*at >> 16 & 0x3fff), opcode = *at >> 8 & 0xff;
    uint64_t base = opcode == 0x40 ? output : opcode == 0x58 ? output >> 8 : 0;
    for (uint32_t i = 0; i < length; i++)
      printf(" %08x", *at++ - (uint32_t)(i == 4 ? base : i == 5 ? base >> 32 : 0));
  }
}

int main(int argc, char **argv) {
  EXPECT(argc > 4);
  const char *scenario = argv[1];
  hsa_executable_symbol_t symbol;
  start_gpu(argv[2]);
  CHECK(hsa_executable_get_symbol_by_name(executable, argv[3], &gpu, &symbol));
  CHECK(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT,
                                       &kernel_object));
  CHECK(hsa_iterate_agents(find_pool, NULL));
  CHECK(hsa_system_get_major_extension_table(HSA_EXTENSION_AMD_AQLPROFILE, 1, 80, &table));
  session_t session = prepare(events, parse(argv + 4));
  if (!strcmp(scenario, "streams")) {
    printf("%u %u\n", session.profile.command_buffer.size, session.profile.output_buffer.size);
    print_stream("enable", enable_packet(), &session);
    print_stream("start", session.start, &session);
    print_stream("read", session.read, &session);
    print_stream("stop", session.stop, &session);
    return 0;
  }

  /* The second round shows that the start commands reset the counts. */
  hsa_queue_t *own = queue, *other;
  CHECK(create_queue(&other));
  for (int round = 0; round < 2; round++) {
    run(session.start);
    run_kernel();
    queue = other;
    if (!strcmp(scenario, "enabled-neighbour")) run(enable_packet());
    if (!strcmp(scenario, "second-start")) {
      static const AQL(event_t) valu = {HSA_VEN_AMD_AQLPROFILE_BLOCK_NAME_SQ, 0, 26};
      run(prepare(&valu, 1).start);
    }
    if (strcmp(scenario, "alone")) run_kernel();
    queue = own;
    if (session.can_read && strcmp(scenario, "no-read")) run(session.read);
    run(session.stop);
  }
  CALL(iterate_data, &session.profile, add_sample, NULL);
  for (int i = 0; i < argc - 4; i++)
    for (int j = 0; j < samples[i]; j++) printf("%lu%c", sums[i][j], j + 1 < samples[i] ? ' ' : '\n');
}
