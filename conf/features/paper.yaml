# The paper: the mean of 13 MFCCs.
families: [mfcc_mean]
speech_families: [mfcc_mean]
sample_rate: 16000
n_mfcc: 13
encoder: null
