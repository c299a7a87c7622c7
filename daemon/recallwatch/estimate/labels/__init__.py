"""What is wrong with the labels themselves: judges that err, labels that are lost, and too few of them."""
