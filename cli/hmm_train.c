// tofro hmm train
#include "output.h"
#include "read/json.h"
#include "rows.h"
#include "training_data.h"

#include <limits.h>

static unsigned frozen_parts(const command_line *line) {
  static const char *const parts[] = {"start",       "transitions", "emissions", "means",
                                      "covariances", "weights",     NULL};
  text_list names = option_list(line, "freeze");
  unsigned frozen = 0;
  for (int64_t i = 0; i < names.count; i++) {
    int part = 0; // they are in the order of their bits
    while (parts[part] && strcmp(parts[part], names.items[i]) != 0)
      part++;
    if (!parts[part])
      fail_usage(
          "--freeze takes start, transitions, emissions, means, covariances or weights, not '%s'",
          names.items[i]);
    frozen |= 1U << part;
  }
  free(names.items);
  return frozen;
}

static void fill_report(const void *context, int64_t index, row_cells *into) {
  const tofro_hmm_report *report = context;
  (void)index;
  row_add_number(into, report->log_likelihood);
  row_add_number(into, report->aic);
  row_add_number(into, report->bic);
  row_add_integer(into, report->free_parameters);
  row_add_integer(into, report->iterations);
  row_add_text(into, report->converged ? "converged" : "iteration_limit");
}

static void print_report(row_writer *rows, const tofro_hmm_report *report) {
  static const char *const columns[] = {"log_likelihood", "aic",        "bic",
                                        "parameters",     "iterations", "stopped"};
  for (size_t i = 0; i < sizeof columns / sizeof *columns; i++)
    rows_add_column(rows, columns[i]);
  rows_write(rows, 1, fill_report, report);
  rows_end(rows);
  if (!report->converged)
    note(NULL, "not converged after %" PRId64 " iterations; --iterations allows more",
         report->iterations);
  if (report->step.unused_states)
    note(NULL, "%" PRId64 " of the states got no data, and kept their parameters",
         report->step.unused_states);
  if (report->step.floored)
    note(NULL, "a variance is at its floor: a state has shrunk onto equal values, or columns "
               "repeat each other");
}

static void check_usage(const command_line *line) {
  static const char *const for_new_models[] = {"states",   "emission", "covariance", "components",
                                               "restarts", "seed",     NULL};
  const char *output = option_text(line, "output");
  if (!output || strcmp(output, "-") == 0)
    fail_usage("hmm train needs -o MODEL, the file to write");
  for (const char *const *name = for_new_models; option_text(line, "model") && *name; name++)
    if (option_text(line, *name))
      fail_usage("--%s is for a new model, and does not go with --model", *name);
  if (!option_text(line, "model") &&
      !(option_text(line, "states") && option_text(line, "emission")))
    fail_usage("hmm train needs --model START, or --states N and --emission FAMILY");
}

static void run_train(const command_line *line) {
  check_usage(line);
  row_writer rows = rows_begin(line);
  tofro_hmm_training training = {.rules = {.frozen = frozen_parts(line),
                                           .pseudocount = option_number(line, "pseudocount", 0, 0)},
                                 .max_iterations = option_integer(line, "iterations", 0, 1),
                                 .tolerance = option_number(line, "tolerance", 1e-9, 0),
                                 .restarts = option_integer(line, "restarts", 0, 1),
                                 .seed = (uint64_t)option_integer(line, "seed", 0, 0)};
  training.tolerance = training.tolerance > 0 ? training.tolerance : -1;
  tofro_hmm *start = option_text(line, "model") ? read_model(option_text(line, "model")) : NULL,
            *trained;
  tofro_hmm_spec shape = {.states = option_integer(line, "states", 1, 1)};
  if (shape.states > 1 << 15)
    fail_usage("--states can be at most %d", 1 << 15);
  tofro_hmm_data data = read_training_data(line, start, start ? NULL : &shape);
  tofro_hmm_report report;
  CHECK(line->operand_count == 1 ? line->operands[0] : NULL,
        start ? tofro_hmm_train(start, &data, &training, &trained, &report, &line->library, &error)
              : tofro_hmm_fit(&shape, &data, &training, &trained, &report, &line->library, &error));
  write_model(trained);
  output_close();
  output_open(NULL);
  print_report(&rows, &report);
}

static const option options[] = {
    {"model", "START", "begin from this model"},
    {"states", "N", "or begin from nothing, with this many states"},
    {"emission", "FAMILY",
     "categorical, gaussian, gaussian-mixture, poisson, bernoulli, multinomial; or a list, one per "
     "column"},
    {"covariance", "KIND", "diagonal (default), spherical, full or tied"},
    {"components", "N", "of each mixture (default 2)"},
    {"restarts", "N", "keep the best of this many starts (default 10)"},
    {"seed", "N", "the random seed of those starts (default 0)"},
    {"iterations", "N", "stop after this many (default 1000)"},
    {"tolerance", "X", "stop once a step gains less than this per row (default 1e-9; 0 for never)"},
    {"pseudocount", "X", "add this to every count of an edge or a symbol (default 0)"},
    {"freeze", "A,B", "leave alone: start, transitions, emissions, means, covariances, weights"},
    {"known", "COLUMN", "the state in each row, where it is known"},
    {"weights", "COLUMN", "the weight of each sequence"},
    {"format", "NAME", "of the report: tsv (default), csv or json"},
    {0}};

const command hmm_train_command = {
    "hmm",
    "train",
    "INPUT... (--model START | --states N --emission FAMILY) -o MODEL",
    "Fit a model to the data by Baum-Welch.\nA new model's states come in rising order of the "
    "first column's mean.",
    1,
    INT_MAX,
    run_train,
    {options, hmm_input_options, row_options}};
