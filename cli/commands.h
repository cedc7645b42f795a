// The program's commands, and what those for HMMs share.
#ifndef TOFRO_CLI_COMMANDS_H
#define TOFRO_CLI_COMMANDS_H

#include "options.h"
#include "read/observations.h"

extern const command hmm_score_command, hmm_forward_command, hmm_backward_command,
    hmm_posterior_command, hmm_filter_command, hmm_decode_command, hmm_train_command,
    hmm_sample_command;
extern const command ctc_loss_command, ctc_posterior_command, ctc_align_command, ctc_decode_command;

extern const option hmm_input_options[];

#define HEADER_OPTION                                                                              \
  { "header", "yes|no", "whether a table has a header (default: judge by its look)" }

static inline header_choice header_option(const command_line *line) {
  return (header_choice)option_choice(line, "header", (const char *[]){"auto", "yes", "no", NULL});
}

// The request for the data of a model, which may be NULL, as the command line asks for them.
data_request hmm_request(const command_line *line, const tofro_hmm *model);

// Reads operands `first` and on.
void hmm_read_inputs(const command_line *line, int first, const data_request *request,
                     batch_user *use, void *context);

// Writes the model to the output.
void write_model(const tofro_hmm *model);

#endif
