#include "options.h"

#include "decimal.h"

#include <getopt.h>
#include <strings.h>

static const option common_options[] = {
    {"output", "FILE", "write here, whole or not at all, instead of to standard output; also -o"},
    {"threads", "N", "use at most this many threads (default: all)"},
    {"help", NULL, "show this; also -h"},
    {0}};

static void add_options(command_line *line, const option *list) {
  for (; list && list->name; list++)
    line->options[line->option_count++] = list;
}

static void print_help(const command_line *line) {
  const command *which = line->command;
  printf("Usage: tofro %s %s %s [OPTION]...\n\n%s\n\n", which->group, which->name, which->operands,
         which->summary);
  for (int i = 0; i < line->option_count; i++) {
    const option *own = line->options[i];
    printf("  --%s %-*s %s\n", own->name, 20 - (int)strlen(own->name), own->value ? own->value : "",
           own->help);
  }
}

static int place_of(const command_line *line, const char *name) {
  for (int i = 0; i < line->option_count; i++)
    if (strcmp(line->options[i]->name, name) == 0)
      return i;
  return -1;
}

command_line parse_command_line(const command *which, int count, char **arguments) {
  enum { FIRST_CODE = 256 };
  command_line line = {.command = which};
  for (size_t i = 0; i < sizeof which->options / sizeof(option *); i++)
    add_options(&line, which->options[i]);
  add_options(&line, common_options);
  struct option known[MOST_OPTIONS + 1] = {0};
  for (int i = 0; i < line.option_count; i++)
    known[i] = (struct option){line.options[i]->name, line.options[i]->value != NULL, NULL,
                               FIRST_CODE + i};

  for (int code; (code = getopt_long(count, arguments, ":ho:", known, NULL)) != -1;) {
    if (code == ':')
      fail_usage("%s needs a value", arguments[optind - 1]);
    if (code == '?' && optopt > 0 && optopt < FIRST_CODE)
      fail_usage("%s %s has no option -%c", which->group, which->name, optopt);
    if (code == '?')
      fail_usage("%s %s has no option %s", which->group, which->name, arguments[optind - 1]);
    int place =
        code >= FIRST_CODE ? code - FIRST_CODE : place_of(&line, code == 'o' ? "output" : "help");
    line.values[place] = optarg ? optarg : "";
  }
  if (option_text(&line, "help")) {
    print_help(&line);
    exit(0);
  }
  line.operands = arguments + optind;
  line.operand_count = count - optind;
  if (line.operand_count < which->fewest_operands || line.operand_count > which->most_operands)
    fail_usage("%s %s takes %s", which->group, which->name, which->operands);
  line.library =
      (tofro_options){.threads = (int)min64(option_integer(&line, "threads", 0, 1), INT32_MAX),
                      .progress = show_progress,
                      .progress_context = (void *)which->name};
  return line;
}

const char *option_text(const command_line *line, const char *name) {
  int place = place_of(line, name);
  return place < 0 ? NULL : line->values[place];
}

double option_number(const command_line *line, const char *name, double usual, double lowest) {
  const char *text = option_text(line, name);
  double value = usual;
  if (text && (!decimal_read(text, text + strlen(text), &value) || isnan(value)))
    fail_usage("--%s takes a number, not '%s'", name, text);
  if (text && value < lowest)
    fail_usage("--%s must be at least %g, not %s", name, lowest, text);
  return value;
}

int64_t option_integer(const command_line *line, const char *name, int64_t usual, int64_t lowest) {
  if (!option_text(line, name))
    return usual;
  double value = option_number(line, name, 0, (double)lowest);
  if (value != floor(value) || fabs(value) > 0x1p53)
    fail_usage("--%s takes a whole number of at most 2^53, not '%s'", name,
               option_text(line, name));
  return (int64_t)value;
}

int option_choice(const command_line *line, const char *name, const char *const *choices) {
  const char *text = option_text(line, name);
  for (int i = 0; choices[i]; i++)
    if (!text || strcasecmp(text, choices[i]) == 0)
      return i;
  buffer all = {0};
  for (int i = 0; choices[i]; i++)
    tofro_buffer_print(&all, "%s%s", i == 0 ? "" : choices[i + 1] ? ", " : " or ", choices[i]);
  fail_usage("--%s takes %s, not '%s'", name, (char *)have(tofro_buffer_text(&all)), text);
}

text_list option_list(const command_line *line, const char *name) {
  const char *text = option_text(line, name);
  text_list list = {text ? ALLOCATE(const char *, (int64_t)strlen(text) + 1) : NULL, 0};
  while (text) {
    text += strspn(text, " ");
    list.items[list.count++] = keep_text(text, strcspn(text, ","));
    text = strchr(text, ',') ? strchr(text, ',') + 1 : NULL;
  }
  return list;
}
