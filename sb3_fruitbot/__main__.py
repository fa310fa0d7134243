from sb3_fruitbot.cli import main

if __name__ == "__main__":
    main()
