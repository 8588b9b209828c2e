"""What is predicted. No code outside this folder tests a task's name."""
