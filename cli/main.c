#include "commands.h"
#include "output.h"

static const command *const commands[] = {&hmm_score_command,
                                          &hmm_forward_command,
                                          &hmm_backward_command,
                                          &hmm_posterior_command,
                                          &hmm_filter_command,
                                          &hmm_decode_command,
                                          &hmm_train_command,
                                          &hmm_sample_command,
                                          &ctc_loss_command,
                                          &ctc_posterior_command,
                                          &ctc_align_command,
                                          &ctc_decode_command,
                                          NULL};

static void print_commands(FILE *to) {
  fputs("Usage: tofro GROUP COMMAND ...\n\nThe forward-backward algorithm, for hidden Markov "
        "models and for CTC.\n\n",
        to);
  for (const command *const *each = commands; *each; each++)
    fprintf(to, "  %s %-10s %.*s\n", (*each)->group, (*each)->name,
            (int)strcspn((*each)->summary, "\n"), (*each)->summary);
  fputs("\nAdd --help to a command for its options. A file named - is standard input.\n", to);
}

static const command *find_command(const char *group, const char *name) {
  for (const command *const *each = commands; *each; each++)
    if (strcmp(group, (*each)->group) == 0 && strcmp(name, (*each)->name) == 0)
      return *each;
  return NULL;
}

int main(int count, char **arguments) {
  const char *last = arguments[count - 1];
  if (!tofro_isa_name(NULL))
    fail_usage("TOFRO_ISA is '%s', but it takes avx512, avx2, neon or baseline",
               getenv("TOFRO_ISA"));
  const command *which = count > 2 ? find_command(arguments[1], arguments[2]) : NULL;
  if (which) {
    command_line line = parse_command_line(which, count - 2, arguments + 2);
    output_open(option_text(&line, "output"));
    which->run(&line);
    output_close();
    return 0;
  }
  if (count == 2 && strcmp(last, "--version") == 0) {
    printf("tofro %s (%s)\n", tofro_version(), tofro_isa_name(NULL));
    return 0;
  }
  bool wants_help =
      strcmp(last, "--help") == 0 || strcmp(last, "-h") == 0 || strcmp(last, "help") == 0;
  if (!wants_help && count > 1)
    note(NULL, "there is no command '%s%s%s'", arguments[1], count > 2 ? " " : "",
         count > 2 ? arguments[2] : "");
  print_commands(wants_help ? stdout : stderr);
  return wants_help ? 0 : EXIT_BAD_USAGE;
}
