"""What steers a program: guards, the toolbox, expectations and replay."""
