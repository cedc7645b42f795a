#include "hmm/totals.h"

int64_t tofro_totals_size(const hmm_call *call) {
  const tofro_hmm *model = call->model;
  int64_t emissions = uses_symbol_table(call) ? (model->factors->alphabet.codes + 1) * model->padded
                                              : model->layout.size - model->layout.emissions;
  return model->graphs[FORWARD].weight_count + model->width + model->padded +
         round_up(emissions, SLICE);
}

hmm_totals tofro_totals_open(const tofro_hmm *model, double *totals) {
  double *ends = totals + model->graphs[FORWARD].weight_count;
  return (hmm_totals){totals, ends, ends + model->width, ends + model->width + model->padded};
}

static void export_symbols(const tofro_hmm *model, hmm_totals totals, double *statistics) {
  int64_t codes = model->factors->alphabet.codes;
  for (int64_t code = 0; code <= codes; code++) // the last is that of missing values
    for (int64_t node = 0; node < model->emitting; node++) {
      double count = totals.emissions[code * model->padded + node];
      statistics[model->layout.visits + model->state_of[node]] += count;
      if (code < codes)
        statistics[model->layout.emissions + node * codes + code] += count;
    }
}

void tofro_totals_export(const hmm_call *call, double *totals, double *statistics) {
  const tofro_hmm *model = call->model;
  const hmm_graph *graph = &model->graphs[FORWARD];
  const tofro_hmm_statistics_layout layout = model->layout;
  hmm_totals parts = tofro_totals_open(model, totals);
  for (int64_t state = 0; state < model->spec.states; state++) {
    int64_t node = model->node_of[state];
    statistics[layout.starts + state] += parts.transitions[graph->first_entry_weight + node];
    statistics[layout.ends + state] += parts.ends[node];
    statistics[layout.visits + state] += node < model->emitting ? parts.visits[node] : 0;
  }
  for (int64_t e = 0; e < model->spec.edge_count; e++)
    if (graph->edge_weights[e] >= 0)
      statistics[layout.transitions + e] += parts.transitions[graph->edge_weights[e]];
  if (uses_symbol_table(call))
    export_symbols(model, parts, statistics);
  else
    for (int64_t i = layout.emissions; i < layout.size; i++)
      statistics[i] += parts.emissions[i - layout.emissions];
}

void tofro_hmm_merge(const tofro_hmm *model, double *statistics, const double *other) {
  for (int64_t i = 0; i < model->layout.size; i++)
    statistics[i] += other[i];
}
