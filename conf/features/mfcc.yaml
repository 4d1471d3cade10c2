# MFCC statistics alone: mean, log SD and log delta SD.
families: [mfcc_stats]
speech_families: [mfcc_stats]
sample_rate: 16000
encoder: null
