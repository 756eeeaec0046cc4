"""What every part needs: errors, model files, compilation, threads, progress and scores."""
