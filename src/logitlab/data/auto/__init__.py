"""features=auto: choosing terms and their penalties from the training rows alone."""
