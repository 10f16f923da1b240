# Training patients swap labels at random. A sound pipeline then scores at chance.
name: permuted_labels
permute_labels: true
