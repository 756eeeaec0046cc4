"""Link prediction: the estimator, its models, the features of pairs in graphs and in logs, and the task."""
