// The command line.
#ifndef TOFRO_CLI_OPTIONS_H
#define TOFRO_CLI_OPTIONS_H

#include "program.h"

typedef struct {
  const char *name;
  const char *value; // what its value is called in the help; NULL for a flag
  const char *help;
} option;

enum { MOST_OPTIONS = 32 };

typedef struct command_line command_line;

typedef struct {
  const char *group, *name;
  const char *operands, *summary;
  int fewest_operands, most_operands;
  void (*run)(const command_line *line);
  const option *options[4]; // lists that each end in an empty entry
} command;

struct command_line {
  const command *command;
  char **operands;
  int operand_count;
  const option *options[MOST_OPTIONS];
  const char *values[MOST_OPTIONS]; // NULL if not given; "" for a flag that was
  int option_count;
  tofro_options library;
};

// Parses what follows the command's name, which is arguments[0]. Exits after printing help.
command_line parse_command_line(const command *which, int count, char **arguments);

// Each gives NULL, or the default, for an option that was not given or that the command lacks.
const char *option_text(const command_line *line, const char *name);
int64_t option_integer(const command_line *line, const char *name, int64_t usual, int64_t lowest);
double option_number(const command_line *line, const char *name, double usual, double lowest);
// The place of its value among `choices`, which end in NULL; the default is the first.
int option_choice(const command_line *line, const char *name, const char *const *choices);

// The parts of a value between commas.
text_list option_list(const command_line *line, const char *name);

#endif
